# One binary for each major version of CUDA: the engine, each library's tables and hooks, and Kernel.
cmake_minimum_required(VERSION 4.4)
project(culean LANGUAGES C)

option(CULEAN_INLINE_CALLS "Inline the call routine: 5 to 15 ns less a call, for three times the build time" ON)
option(CULEAN_WERROR "Treat warnings as errors" OFF)
set(CULEAN_OLDEST_GCC 16 CACHE STRING "Lower only for a cross compiler that has no such version yet")

if(MSVC)
  message(FATAL_ERROR "culean needs MinGW-w64's GCC on Windows. `make wheels` builds it with that, on Linux.")
endif()
# The interpreter runs the generator. A build for another platform is given the target's headers and library.
if(CULEAN_PYTHON_HEADERS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(Python_INCLUDE_DIRS ${CULEAN_PYTHON_HEADERS})
else()
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  set(CULEAN_PYTHON_LIBRARY Python::Module)
endif()
# src/platform reads CPython's internals, which any release may change.
if(Python_VERSION VERSION_GREATER_EQUAL 3.16)
  message(FATAL_ERROR "culean has not been tested on Python ${Python_VERSION}. Use 3.11 to 3.15, or a newer culean.")
endif()
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS CULEAN_OLDEST_GCC)
  message(FATAL_ERROR "culean needs GCC ${CULEAN_OLDEST_GCC} or later, and ${CMAKE_C_COMPILER} is ${CMAKE_C_COMPILER_VERSION}. Set CC to a newer one.")
endif()
include(CheckCSourceCompiles)
include(CheckIPOSupported)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${CULEAN_WERROR})
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations)
add_compile_definitions($<$<BOOL:${CULEAN_INLINE_CALLS}>:CL_INLINE_CALLS>)
if(WIN32)
  # Nothing but Python and Windows itself is needed at run time.
  add_link_options(-static)
  # GCC takes the read of the thread's number, in a free-threaded Python's headers, for one near address zero.
  add_compile_options(-Wno-array-bounds)
  set(system windows)
  set(module_ending pyd)
else()
  add_compile_options(-fno-plt -fno-semantic-interposition)
  # The tables are mostly pointers, whose relocations this makes small. It needs glibc 2.36 and binutils 2.38.
  set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings LINKER:-z,pack-relative-relocs)
  check_c_source_compiles("#include <features.h>\nstatic_assert(__GLIBC_PREREQ(2, 36)); int main(void) {}" can_pack)
  add_link_options($<$<BOOL:${can_pack}>:LINKER:-z,pack-relative-relocs> LINKER:--exclude-libs,ALL)
  set(system linux)
  set(module_ending so)
  set(system_libraries ${CMAKE_DL_LIBS} pthread rt m)
endif()

set(generated ${CMAKE_BINARY_DIR}/generated)
set(generate ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} ${Python_EXECUTABLE} -B -m generator)
file(GLOB_RECURSE generator_files CONFIGURE_DEPENDS generator/*.py api/*.pyi src/include/*.h)
file(GLOB api_files CONFIGURE_DEPENDS api/*/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${api_files} ${generator_files})
execute_process(COMMAND ${generate} plan ${generated} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
include(${generated}/plan.cmake)

include_directories(src api)
include_directories(SYSTEM ${Python_INCLUDE_DIRS})

# An extension module. `path` is its place in the wheel, without the suffix.
function(culean_module target path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE ${CULEAN_PYTHON_LIBRARY})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX .${SKBUILD_SOABI}.${module_ending})
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
endfunction()

# Has a target compiled against one major version's headers, once the symbols of the libraries that follow are written.
function(culean_headers target major)
  target_include_directories(${target} PRIVATE ${generated}/${major})
  target_include_directories(${target} SYSTEM PRIVATE ${includes_${major}})
  list(TRANSFORM ARGN PREPEND generate_)
  add_dependencies(${target} ${ARGN})
endfunction()

culean_module(bootstrap cuda/bindings/__init__ src/bootstrap/bindings.c)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/platform/*.c src/values/*.c src/structs/*.c src/call/*.c
     src/modules/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/system_[a-z]+[.]c$")
add_library(engine OBJECT ${engine_sources} src/platform/system_${system}.c)
check_ipo_supported(RESULT has_link_time_optimisation)
set_target_properties(engine PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${has_link_time_optimisation})
# Otherwise a change anywhere moves the hot functions across cache lines, and their calls by about 10 ns.
target_compile_options(engine PRIVATE -falign-functions=64)

file(GLOB_RECURSE launch_sources CONFIGURE_DEPENDS src/launch/*.c)
foreach(major IN LISTS majors)
  culean_module(cuda${major} culean/_cuda${major} ${generated}/${major}/engine.c ${launch_sources})
  culean_headers(cuda${major} ${major} driver)
  set_target_properties(cuda${major} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${has_link_time_optimisation})
  target_link_libraries(cuda${major} PRIVATE engine ${system_libraries})
endforeach()

foreach(library IN LISTS libraries)
  list(TRANSFORM ${library}_archive_sources PREPEND ${CMAKE_SOURCE_DIR}/api/${library}/)
  file(GLOB hooks CONFIGURE_DEPENDS api/${library}/*.c)
  list(REMOVE_ITEM hooks ${${library}_archive_sources} "")
  set(written "")
  foreach(major IN LISTS ${library}_majors)
    list(TRANSFORM ${library}_modules REPLACE "(.+)" "${generated}/${major}/cuda.bindings.\\1.c" OUTPUT_VARIABLE tables)
    list(APPEND tables ${generated}/${major}/${library}_symbols.c)
    list(APPEND written ${tables} ${generated}/${major}/${library}_symbols.h)
    # Over thousands of small functions, padding and separate cold parts cost more bytes than they save time.
    set_source_files_properties(${tables} PROPERTIES COMPILE_OPTIONS
                                "$<$<C_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition;-falign-jumps=1>")
    add_library(${library}${major} OBJECT ${tables} ${hooks})
    culean_headers(${library}${major} ${major} ${library} ${${library}_links})

    # Nothing links to this one: a static library's constructors must not run before the first call.
    if(${library}_archives)
      add_library(culean_cudart${major} MODULE ${${library}_archive_sources})
      culean_headers(culean_cudart${major} ${major} ${library})
      install(TARGETS culean_cudart${major} LIBRARY DESTINATION culean)
      if(WIN32)
        string(REPLACE %d ${major} name ${${library}_archives})
        file(GLOB_RECURSE dll ${root_${major}}/bin/${name})
        install(FILES ${dll} DESTINATION culean RENAME culean_${name})
        set_target_properties(culean_cudart${major} PROPERTIES PREFIX "")
        target_sources(culean_cudart${major} PRIVATE src/platform/system_windows.c)
        target_compile_definitions(culean_cudart${major} PRIVATE CL_PRIVATE_DLL="culean_${name}")
      else()
        list(TRANSFORM ${library}_archives PREPEND ${root_${major}}/lib/ OUTPUT_VARIABLE archives)
        target_link_libraries(culean_cudart${major} PRIVATE ${archives} ${system_libraries})
        target_link_options(culean_cudart${major} PRIVATE LINKER:-soname,libculean_cudart${major}.so)
      endif()
    endif()
  endforeach()
  # A library that is built once serves every major version.
  list(GET ${library}_majors -1 newest)
  foreach(major IN LISTS majors)
    if(TARGET ${library}${major})
      target_link_libraries(cuda${major} PRIVATE ${library}${major})
    else()
      target_link_libraries(cuda${major} PRIVATE ${library}${newest})
    endif()
  endforeach()

  add_custom_command(
    OUTPUT ${generated}/${library}.stamp
    BYPRODUCTS ${written}
    COMMAND ${generate} ${library} ${generated}
    COMMAND ${CMAKE_COMMAND} -E touch ${generated}/${library}.stamp
    DEPENDS api/${library}/table.toml api/${library}/resolved.txt ${generator_files} ${generated}/headers.txt
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    VERBATIM)
  add_custom_target(generate_${library} DEPENDS ${generated}/${library}.stamp)
endforeach()

# The wheel has NVIDIA's static cudart, and text from its headers.
foreach(package licence IN ZIP_LISTS licensed licences)
  install(FILES ${licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${package})
endforeach()
install(FILES python/culean.pth DESTINATION .)
install(DIRECTORY python/culean DESTINATION . PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${generated}/culean DESTINATION .)
set(left_out __pycache__)
if(NOT cufile IN_LIST libraries)
  string(APPEND left_out "|/cufile[.]py$")
endif()
install(DIRECTORY python/site DESTINATION culean REGEX ${left_out} EXCLUDE)
# Beside CUDA 12's stubs and .pxd files. Without its first file the copy is a package only for the tools that read those.
install(DIRECTORY python/site/ DESTINATION culean/site12 REGEX "${left_out}|bindings/__init__[.]py$" EXCLUDE)
