# What is installed beside the command, and `cpack`'s .deb and source archive.

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT utter.1
        COMMAND awk -v utter=$<TARGET_FILE:utter_cli> -v version=${PROJECT_VERSION}
                    -f ${CMAKE_CURRENT_SOURCE_DIR}/manual.awk > utter.1.part
        COMMAND ${CMAKE_COMMAND} -E rename utter.1.part utter.1
        DEPENDS utter_cli manual.awk VERBATIM)
    add_custom_target(utter_manual ALL DEPENDS utter.1)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/utter.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES utter.bash RENAME utter
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
set(zsh_folder site-functions)
if(EXISTS /etc/debian_version) # Under /usr, its zsh looks only here.
    set(zsh_folder vendor-completions)
endif()
install(FILES utter.zsh RENAME _utter DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${zsh_folder})
install(DIRECTORY ../docs/ TYPE DOC)
install(FILES ../LICENSE RENAME copyright TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The utter authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "speech, audio and text models on your own machine")
set(CPACK_PACKAGE_DESCRIPTION "A C library, command and server that open the files which model
makers publish, with no Python and no conversion step.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION sound)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libespeak-ng1) # These are opened at run time.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ffmpeg, poppler-utils") # run only for files that need them
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "speech-dispatcher (>= 0.11)")
if(UTTER_HUB)
    string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, ")
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME utter-${PROJECT_VERSION})
set(CPACK_VERBATIM_VARIABLES ON)
string(REGEX REPLACE "[][+.*?()^$|]" "\\\\\\0" root ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES "^${root}/(build[^/]*|\\.git)/" "^${root}/[^/]*\\.wav$"
                              "/(__pycache__|\\.[a-z]+_cache)/")
include(CPack)
