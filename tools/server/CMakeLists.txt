pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(icu-uc REQUIRED IMPORTED_TARGET GLOBAL icu-uc)

# Whatever links this adds the library: the command its archive, and a fuzzer its folders.
add_library(utter_server STATIC problem.c)
target_include_directories(utter_server PUBLIC ${PROJECT_SOURCE_DIR}/tools
                                               ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(utter_server PUBLIC PkgConfig::icu-uc PkgConfig::jansson)
if(NOT UTTER_SERVER)
    target_sources(utter_server PRIVATE absent.c)
    return()
endif()

pkg_check_modules(libmicrohttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.75)
pkg_check_modules(libcrypto REQUIRED IMPORTED_TARGET GLOBAL libcrypto) # for a WebSocket's handshake
find_library(wslay wslay REQUIRED) # Debian's has no file for pkg-config.

set(assets choices.js cloning.js common.js icon.svg index.html labels.js openapi.json page.css
           page.js player.js recorder.js requests.js speaking.js text.js transcribing.js)
list(TRANSFORM assets PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/assets/)
add_custom_command(OUTPUT embedded.c DEPENDS embed.cmake ${assets} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.c "-DFILES=${assets}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

target_sources(utter_server PRIVATE
    access.c assets.c budget.c bytes.c completion.c connections.c deepgram.c demand.c documents.c
    exchange.c fields.c form.c g711.c listener.c live_text.c logprobs.c metrics.c models.c names.c
    routes.c scheduler.c server.c session.c speech.c streaming.c transcription.c upload.c
    voice_folder.c voices.c warm_up.c websocket.c wyoming.c wyoming_events.c embedded.c)
target_link_libraries(utter_server PUBLIC PkgConfig::libmicrohttpd PkgConfig::libcrypto ${wslay})
