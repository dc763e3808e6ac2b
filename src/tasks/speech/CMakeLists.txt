utter_folder(speech
    SOURCES phrases.c reader.c request.c stream.c text_input.c transcribe.c verifier.c voice.c voice_file.c
    USES utter_listen)
