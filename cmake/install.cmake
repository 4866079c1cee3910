# What `cmake --install` and `make deb` put where. The program finds share/reckon relative to bin/.
install(TARGETS reckon DESTINATION bin)
install(DIRECTORY models web DESTINATION share/reckon PATTERN README.md EXCLUDE)

# Laid out as in the checkout, so that the pages' links hold.
set(manual share/doc/reckon)
install(FILES README.md LICENSE deploy/debian/copyright DESTINATION ${manual})
install(FILES models/README.md DESTINATION ${manual}/models)
install(DIRECTORY docs deploy DESTINATION ${manual} PATTERN debian EXCLUDE)

# Installs what the program prints, so that it cannot differ from the program's own help.
function(reckon_install_output path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  set(file ${PROJECT_BINARY_DIR}/printed-${name})
  list(JOIN ARGN " " arguments)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:reckon>\" ${arguments}
    OUTPUT_FILE \"${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder} RENAME ${name})
  # After `sudo cmake --install`, it would be root's and stop the next `make deb`.
  install(CODE "file(REMOVE \"${file}\")")
endfunction()

reckon_install_output(share/bash-completion/completions/reckon completions bash)
reckon_install_output(share/zsh/vendor-completions/_reckon completions zsh)
reckon_install_output(share/fish/vendor_completions.d/reckon.fish completions fish)
reckon_install_output(share/man/man1/reckon.1.gz man COMMAND gzip -9n)

# Only the package writes outside the prefix.
install(FILES deploy/reckon.yaml DESTINATION /etc/reckon COMPONENT service EXCLUDE_FROM_ALL)
install(FILES deploy/reckon.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} reckon ALL / ${PROJECT_BINARY_DIR} reckon service /)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Local build" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "router for fleets of vLLM replicas")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "For each request, Reckon decides whether the model should reason and which
replica should serve it, inside tenant boundaries.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/deploy/debian/permissions.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
