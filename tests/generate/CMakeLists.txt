utter_test(generate.sampler SOURCES sampler.c USES tiny_checkpoint utter_generate)
utter_test(generate.scheduler SOURCES scheduler.c USES text_support tiny_dia)
utter_test(generate.pieces SOURCES pieces.c USES speakers)
