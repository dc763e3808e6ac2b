utter_folder(generate SOURCES decoder.c language_model.c replay.c sampler.c scheduler.c solver.c
             USES utter_family utter_nn)
