utter_test(load.models SOURCES models.c USES speech_support mock_hub)
utter_test(load.locating SOURCES locating.c USES test_text_models test_codec_models)
utter_test(load.settings SOURCES settings.c USES speakers)
utter_test(load.packing SOURCES packing.c USES utter_cpu)
