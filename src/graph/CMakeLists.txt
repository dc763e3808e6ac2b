utter_folder(graph SOURCES graph.c layout.c runner.c step.c USES utter_base)
