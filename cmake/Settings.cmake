# Language level, warnings and sanitizers for every target.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(HEAPTAP_WERROR "Treat compiler warnings as errors" OFF)
set(HEAPTAP_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${HEAPTAP_WERROR}>:-Werror>)
if(HEAPTAP_SANITIZE)
    add_compile_options(-fsanitize=${HEAPTAP_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${HEAPTAP_SANITIZE})
endif()

option(HEAPTAP_STATIC "Link every library into the program; scripts/portable provides them" OFF)
if(HEAPTAP_STATIC)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
    set(PKG_CONFIG_ARGN --static)
    add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
