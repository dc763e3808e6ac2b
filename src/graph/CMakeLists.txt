utter_folder(graph SOURCES blocks.c graph.c runner.c step.c USES utter_base)
