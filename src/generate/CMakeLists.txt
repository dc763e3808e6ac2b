utter_folder(generate SOURCES decoder.c language_model.c sampler.c scheduler.c USES utter_family utter_nn)
