utter_folder(codec SOURCES code_file.c coder.c coding.c file_forms.c USES utter_common)
