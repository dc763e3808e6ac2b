utter_folder(hub SOURCES cache.c environment.c files.c hub.c names.c signals.c USES utter_base)
utter_optional(hub UTTER_HUB
    SOURCES checksum.c download.c failures.c http.c listing.c url.c
    PACKAGES libcurl libcrypto jansson)
