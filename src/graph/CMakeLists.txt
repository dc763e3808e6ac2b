utter_folder(graph SOURCES blocks.c graph.c layout.c runner.c step.c USES utter_base)
