utter_folder(graph SOURCES blocks.c graph.c graph_flow.c layout.c runner.c step.c USES utter_base)
