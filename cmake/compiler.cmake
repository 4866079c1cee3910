if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1 -D_GLIBCXX_ASSERTIONS")

# Each folder is compiled as one file, since most of the time goes into the headers that its files share.
option(CMAKE_UNITY_BUILD "Turn this off to make small changes rebuild sooner" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
  # With these, checkouts in different folders share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi -fstack-protector-strong)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict) # GCC 12 raises it inside std::string.
  if(CMAKE_UNITY_BUILD)
    add_compile_options(-Wno-subobject-linkage) # It takes every source file for a header.
  endif()
endif()
add_link_options(-Wl,--as-needed)

if(RECKON_SANITIZE STREQUAL memory-errors)
  set(RECKON_SANITIZE address,undefined)
elseif(RECKON_SANITIZE STREQUAL fuzzer)
  set(RECKON_SANITIZE address,undefined,fuzzer-no-link)
  add_compile_options(-O1)
elseif(RECKON_SANITIZE STREQUAL thread)
  # Asio's fences are for processors with weaker ordering, and TSan cannot follow them.
  add_compile_definitions(BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()
if(RECKON_SANITIZE)
  add_compile_options(-fsanitize=${RECKON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RECKON_SANITIZE})
endif()
