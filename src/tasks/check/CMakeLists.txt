utter_folder(check
    SOURCES checker.c codec.c files.c hearing.c passages.c song.c speech.c text.c
    USES utter_music)
