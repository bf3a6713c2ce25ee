cmake_minimum_required(VERSION 3.25)
project(profd VERSION 0.1.0 LANGUAGES C)

option(PROFD_WERROR "Treat warnings as errors" OFF)
option(PROFD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PROFD_SANITIZE_THREADS "Build with ThreadSanitizer instead" OFF)
option(PROFD_FUZZ "Build the fuzzers, with clang" OFF)
option(PROFD_TESTS "Build the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PROFD_WERROR})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE PROFD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wno-unused-parameter
                    -Wno-missing-field-initializers -Wno-format-nonliteral -Wno-psabi -Werror=implicit-function-declaration
                    -fstack-protector-strong)
add_link_options(LINKER:--as-needed,-z,relro,-z,now)
if(PROFD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PROFD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -Wno-tsan)
  add_link_options(-fsanitize=thread)
endif()
if(PROFD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow) # clang objects even to NULL + 0
endif()

find_package(PkgConfig REQUIRED)
foreach(package capstone glib-2.0 gnutls jansson libbpf libdw libelf liblzma libmicrohttpd libprotobuf-c libsystemd libzstd
                ncursesw smartcols sqlite3 zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_library(IBERTY iberty REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)
find_program(CLANG clang REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

# A folder as a library. It sees the headers only of what it links, so layers can point only one way.
function(add_layer name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${folder})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB bpf_sources CONFIGURE_DEPENDS bpf/*)
add_custom_command(
  OUTPUT ${generated}/profd.skel.h
  COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -Wall $<$<BOOL:${PROFD_WERROR}>:-Werror> -D__TARGET_ARCH_x86
          -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${PROJECT_SOURCE_DIR}/bpf/profd.bpf.c -o unlinked.bpf.o
  COMMAND ${BPFTOOL} gen object profd.bpf.o unlinked.bpf.o
  COMMAND ${BPFTOOL} gen skeleton profd.bpf.o name profd_bpf > profd.skel.h
  DEPENDS ${bpf_sources}
  WORKING_DIRECTORY ${generated}
  COMMAND_EXPAND_LISTS)
add_custom_command(
  OUTPUT ${generated}/pprof.pb-c.c ${generated}/wire.pb-c.c
  COMMAND ${PROTOC_C} --c_out=${generated} pprof.proto wire.proto
  DEPENDS proto/pprof.proto proto/wire.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto)
set(page ${PROJECT_SOURCE_DIR}/client/viewer/page)
file(GLOB page_sources CONFIGURE_DEPENDS ${page}/*)
add_custom_command(
  OUTPUT ${generated}/assets.c
  COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=${generated}/assets.c -P ${page}/../assets.cmake
  DEPENDS ${page_sources} client/viewer/assets.cmake)

add_library(records INTERFACE)
target_include_directories(records INTERFACE bpf)

add_layer(base base PkgConfig::glib-2.0 m)
if(PROFD_SANITIZE_THREADS)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tests/support/glib_for_tsan.c)
  file(STRINGS tests/support/glib_for_tsan.c wraps REGEX "^WRAP")
  list(TRANSFORM wraps REPLACE "^WRAP\\(([a-z_]+).*" "LINKER:--wrap=\\1")
  target_sources(base PRIVATE tests/support/glib_for_tsan.c)
  target_link_options(base INTERFACE ${wraps})
endif()
add_layer(proto proto base records PkgConfig::libprotobuf-c)
target_sources(proto PRIVATE ${generated}/pprof.pb-c.c ${generated}/wire.pb-c.c)
target_include_directories(proto SYSTEM PUBLIC ${generated})

add_layer(health daemon/health base PkgConfig::libsystemd)
add_layer(capture daemon/capture health proto PkgConfig::libbpf)
target_sources(capture PRIVATE ${generated}/profd.skel.h)
add_layer(store daemon/store health proto)
add_layer(binary daemon/binary store PkgConfig::libelf PkgConfig::liblzma PkgConfig::zlib ${IBERTY})
add_layer(symbolize daemon/symbolize store PkgConfig::libbpf)
add_layer(process daemon/process binary capture)
add_layer(unwind daemon/unwind process)
add_layer(perfmap daemon/runtime/perfmap unwind)
add_layer(hotspot daemon/runtime/hotspot unwind)
add_layer(census daemon/census store capture PkgConfig::jansson)
add_layer(history daemon/history store PkgConfig::libzstd PkgConfig::sqlite3)
add_layer(probe daemon/probe census hotspot)
add_layer(wait daemon/wait process)
add_layer(pipeline daemon/pipeline probe perfmap symbolize wait)
add_layer(server daemon/server history pipeline)
add_executable(profd daemon/main.c)
target_link_libraries(profd server)

add_layer(client client proto PkgConfig::jansson PkgConfig::ncursesw PkgConfig::smartcols PkgConfig::zlib)
add_layer(analysis client/analysis client)
add_layer(viewer client/viewer analysis)
target_sources(viewer PRIVATE ${generated}/assets.c)
add_layer(export client/export viewer)
add_layer(gateway client/gateway viewer PkgConfig::gnutls PkgConfig::libmicrohttpd)
add_executable(profctl client/main.c)
target_link_libraries(profctl export)
add_executable(profd-gateway client/gateway/main.c)
target_link_libraries(profd-gateway gateway)

add_layer(inspect inspect binary PkgConfig::capstone PkgConfig::jansson PkgConfig::libdw)
add_executable(profd-inspect inspect/main.c)
target_link_libraries(profd-inspect inspect)

include(packaging/install.cmake)

if(PROFD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/bench)
endif()
