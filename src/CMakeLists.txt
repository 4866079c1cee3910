# One library per folder. scripts/check_includes.py keeps the includes in the same order.
function(reckon_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|avx2|avx512)\\.cpp$")
  add_library(${folder} STATIC ${sources})
  target_include_directories(${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder} PUBLIC ${ARGN})
endfunction()

reckon_library(base Threads::Threads OpenSSL::Crypto LibLZMA::LibLZMA spdlog::spdlog PkgConfig::xxhash)

reckon_library(kernels base)
reckon_library(json base)

reckon_library(hub base CURL::libcurl)
reckon_library(store json)

reckon_library(encoder hub store kernels PkgConfig::utf8proc)

reckon_library(cli encoder)

add_executable(reckon cli/main.cpp)
target_link_libraries(reckon PRIVATE cli CLI11::CLI11)
target_compile_definitions(reckon PRIVATE RECKON_VERSION="${PROJECT_VERSION}")
# Parsing a command line needs no speed, and CLI11 takes long to optimise.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Only these files are compiled for a particular instruction set; kernels/dispatch.cpp chooses among them.
target_compile_options(kernels PRIVATE -O2 -ffp-contract=fast -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(kernels PRIVATE kernels/avx2.cpp kernels/avx512.cpp)
  set_source_files_properties(kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mtune=znver3")
  set_source_files_properties(kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni;-mfma")
endif()
target_compile_options(encoder PRIVATE $<$<CONFIG:Release>:-O3>)
