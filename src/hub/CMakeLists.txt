utter_folder(hub
    SOURCES cache.c checksum.c download.c environment.c failures.c files.c http.c hub.c listing.c
            names.c signals.c url.c
    USES utter_base
    PACKAGES libcurl libcrypto jansson)
