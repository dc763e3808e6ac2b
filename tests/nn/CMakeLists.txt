utter_test(nn.sampler SOURCES sampler.c USES tiny_checkpoint utter_nn)
