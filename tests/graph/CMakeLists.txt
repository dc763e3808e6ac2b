utter_test(graph.ops SOURCES ops.c twin.c USES utter_devices)
utter_test(graph.streaming SOURCES streaming.c twin.c USES utter_devices)
utter_test(graph.sharing SOURCES sharing.c USES utter_cpu)
utter_test(graph.division SOURCES division.c USES utter_cpu)
