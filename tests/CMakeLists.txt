# Compiled in every build, so that the targets cannot rot; linked only where libFuzzer is.
add_library(fuzz_targets OBJECT fuzz/fuzzers.cpp)
target_link_libraries(fuzz_targets PUBLIC request)
if(RECKON_SANITIZE MATCHES fuzzer)
  add_executable(fuzzers)
  target_link_libraries(fuzzers PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

find_package(GTest REQUIRED)
find_package(simdjson REQUIRED)

# Tests compile faster unoptimised, and the code under test is optimised all the same.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${sources})
target_compile_options(unit_tests PRIVATE -O0)
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE cli simdjson::simdjson GTest::gmock GTest::gtest_main)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(emulated_avx512 OBJECT ../src/kernels/avx512.cpp)
  target_compile_definitions(emulated_avx512 PRIVATE RECKON_EMULATE_AVX512 kAvx512=kEmulatedAvx512)
  # With sanitizers, the unrolled emulation takes many minutes to compile.
  target_compile_options(emulated_avx512 PRIVATE -O1 -fno-strict-aliasing -fno-sanitize=all)
  target_include_directories(emulated_avx512 PRIVATE ../src)
  set_target_properties(emulated_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(unit_tests PRIVATE emulated_avx512)
endif()

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
