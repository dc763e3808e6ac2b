utter_folder(nn SOURCES hifigan.c net.c sampler.c USES utter_graph utter_weights)
