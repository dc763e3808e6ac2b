utter_test(nn.transformer SOURCES transformer.c USES tiny_checkpoint utter_devices utter_nn)
utter_test(nn.verdict SOURCES verdict.c USES utter_devices utter_nn)
