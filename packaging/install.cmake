# What `cmake --install` puts where.
set(PROFD_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd's units go, within the prefix or not")

install(TARGETS profd DESTINATION sbin)
install(TARGETS profctl DESTINATION bin)
install(FILES packaging/systemd/profd.socket DESTINATION ${PROFD_UNIT_DIR})
install(FILES packaging/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME profd.conf)
install(FILES packaging/man/profctl.1 DESTINATION share/man/man1)
install(FILES packaging/man/profd.conf.5 DESTINATION share/man/man5)
install(FILES packaging/man/profd.8 DESTINATION share/man/man8)
install(FILES packaging/completions/profctl.bash DESTINATION share/bash-completion/completions RENAME profctl)
set(PROFD_ZSH_DIR share/zsh/site-functions CACHE STRING "Where zsh's completions go")
install(FILES packaging/completions/profctl.zsh DESTINATION ${PROFD_ZSH_DIR} RENAME _profctl)
install(DIRECTORY packaging/examples docs DESTINATION share/doc/profd)

# The prefix is known only now, since --install can change it. Settings that are there already stay.
string(CONFIGURE [[
  foreach(unit profd.service profd-gateway.service)
    configure_file(@PROJECT_SOURCE_DIR@/packaging/systemd/${unit}.in @generated@/${unit} \@ONLY)
    cmake_path(APPEND CMAKE_INSTALL_PREFIX @PROFD_UNIT_DIR@ OUTPUT_VARIABLE units)
    file(INSTALL @generated@/${unit} DESTINATION ${units})
  endforeach()
  string(REGEX REPLACE "^/usr(/local)?/?$" "" root "${CMAKE_INSTALL_PREFIX}")
  if(NOT EXISTS $ENV{DESTDIR}${root}/etc/profd.conf)
    file(INSTALL @PROJECT_SOURCE_DIR@/packaging/profd.conf DESTINATION ${root}/etc)
  endif()
]] late_steps @ONLY)
string(REPLACE "\\@" "@" late_steps "${late_steps}")
install(CODE "${late_steps}")
