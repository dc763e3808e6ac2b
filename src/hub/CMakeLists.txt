utter_folder(hub SOURCES cache.c environment.c files.c hub.c USES utter_base)
utter_optional(hub UTTER_HUB
    SOURCES digest.c download.c http.c listing.c url.c
    PACKAGES libcurl libcrypto jansson)
