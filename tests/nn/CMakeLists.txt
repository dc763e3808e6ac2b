utter_test(nn.transformer SOURCES transformer.c USES tiny_checkpoint utter_devices utter_nn)
