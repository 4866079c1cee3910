# One library per folder. scripts/check_includes.py keeps the includes in the same order.
function(reckon_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|avx2|avx512|neon)\\.cpp$")
  add_library(${folder} STATIC ${sources})
  target_include_directories(${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder} PUBLIC ${ARGN})
endfunction()

# Makes a text file available as a string literal, in <target>/<its name>.inc.
function(reckon_embed target file)
  cmake_path(GET file FILENAME name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} content)
  file(CONFIGURE OUTPUT ${target}/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

reckon_library(base Threads::Threads OpenSSL::Crypto LibLZMA::LibLZMA ZLIB::ZLIB spdlog::spdlog PkgConfig::xxhash
  Boost::headers)
if(XXHASH_DISPATCH)
  target_compile_definitions(base PRIVATE RECKON_XXHASH_DISPATCH)
endif()

reckon_library(kernels base)
reckon_library(json base)
reckon_library(decision base)

reckon_library(net base OpenSSL::SSL ZLIB::ZLIB PkgConfig::zstd PkgConfig::nghttp2)
reckon_library(hub base CURL::libcurl)
reckon_library(store json PkgConfig::hiredis OpenSSL::SSL PkgConfig::pq SQLite::SQLite3)
reckon_library(config json yaml-cpp PkgConfig::re2)
reckon_embed(config config/families.yaml)

reckon_library(encoder hub store kernels PkgConfig::utf8proc PkgConfig::re2)

reckon_library(api config decision)

reckon_library(classify encoder config decision ${CLD2})
reckon_library(fleet net api PkgConfig::zmq PkgConfig::mpack)

reckon_library(audit config decision)
reckon_library(telemetry audit net api PkgConfig::prometheus)
reckon_library(usage store config decision)
reckon_library(datasets classify)
reckon_embed(datasets learn/reasoning_prompts.txt)
reckon_embed(datasets learn/prompts.txt)

reckon_library(reasoning classify fleet)
reckon_library(guards classify api)
reckon_library(tenants net api usage PkgConfig::cjose)
reckon_library(rules classify api)
reckon_library(rollouts fleet audit store)
reckon_library(schedule config)
reckon_library(cache classify api)
reckon_library(tools classify api)

reckon_library(analysis reasoning guards rules)
reckon_library(cluster tenants schedule reasoning cache)

reckon_library(request analysis cluster rollouts telemetry tools)

reckon_library(admin request)
reckon_embed(admin ${CHART_JS})
reckon_library(sim net api schedule)
reckon_library(learn analysis datasets)
reckon_library(importers config)

add_library(wire STATIC serve/envoy/wire.proto)
protobuf_generate(TARGET wire)
target_include_directories(wire SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(wire PUBLIC protobuf::libprotobuf-lite)

reckon_library(serve admin wire)

reckon_library(cli serve sim learn importers)

add_executable(reckon cli/main.cpp)
# mimalloc takes the place of malloc, which saves a sixth of a request's CPU time. The sanitizers bring their own.
if(NOT RECKON_SANITIZE)
  target_link_libraries(reckon PRIVATE mimalloc)
endif()
target_link_libraries(reckon PRIVATE cli CLI11::CLI11)
target_compile_definitions(reckon PRIVATE RECKON_VERSION="${PROJECT_VERSION}")
# CLI11 takes long to optimise. With -O0, the linker would give the whole program this file's slow copies of std::string.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# Only these files are compiled for a particular instruction set; kernels/dispatch.cpp chooses among them.
set_target_properties(kernels PROPERTIES UNITY_BUILD OFF)
target_compile_options(kernels PRIVATE -O2 -ffp-contract=fast -fno-math-errno -fno-strict-aliasing)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(kernels PRIVATE kernels/avx2.cpp kernels/avx512.cpp)
  set_source_files_properties(kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mtune=znver3")
  set_source_files_properties(kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni;-mfma")
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_sources(kernels PRIVATE kernels/neon.cpp)
  set_source_files_properties(kernels/neon.cpp PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+dotprod)
endif()
foreach(numeric encoder classify learn)
  target_compile_options(${numeric} PRIVATE -fno-math-errno $<$<CONFIG:Release>:-O3>)
endforeach()
