utter_test(nn.sampler SOURCES sampler.c USES tiny_checkpoint utter_nn)
utter_test(nn.transformer SOURCES transformer.c USES tiny_checkpoint utter_devices utter_nn)
