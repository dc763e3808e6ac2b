utter_test(base.basics SOURCES basics.c)
utter_test(base.process SOURCES process.c)
utter_test(base.threads SOURCES threads.c)
