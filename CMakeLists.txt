# One engine, one shared library of symbols and special cases for each CUDA library, and its modules on top.
cmake_minimum_required(VERSION 3.26)
project(culean LANGUAGES C)

set(CULEAN_LIBRARIES "" CACHE STRING "Build only these folders of api/; all if empty")
option(CULEAN_INLINE_CALLS "Inline the call routine: 5 to 15 ns less a call, for three times the build time" ON)
option(CULEAN_WERROR "Treat warnings as errors" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
# src/platform reads CPython's internals, which any release may change.
if(Python_VERSION VERSION_GREATER_EQUAL 3.16)
  message(FATAL_ERROR "culean has not been tested on Python ${Python_VERSION}. Use 3.11 to 3.15, or a newer culean.")
endif()
include(CheckCSourceCompiles)
include(CheckIPOSupported)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations -fno-plt
                    -fno-semantic-interposition
                    $<$<BOOL:${CULEAN_WERROR}>:-Werror>)
add_compile_definitions($<$<BOOL:${CULEAN_INLINE_CALLS}>:CL_INLINE_CALLS>)
# The tables are mostly pointers, whose relocations this makes small. It needs glibc 2.36 and binutils 2.38.
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings LINKER:-z,pack-relative-relocs)
check_c_source_compiles("#include <features.h>\n_Static_assert(__GLIBC_PREREQ(2, 36), \"\"); int main(void) {}" can_pack)
add_link_options($<$<BOOL:${can_pack}>:LINKER:-z,pack-relative-relocs>)
add_link_options(LINKER:-Bsymbolic-functions LINKER:--exclude-libs,ALL)

set(generated ${CMAKE_BINARY_DIR}/generated)
set(bindings culean/site/cuda/bindings)
set(generate ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} ${Python_EXECUTABLE} -B -m generator)
file(GLOB generator_files CONFIGURE_DEPENDS generator/*.py api/*/*.pyi api/stubs/*.toml api/cython/*.toml src/include/*/*.h)
file(GLOB api_files CONFIGURE_DEPENDS api/*/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${api_files})
execute_process(COMMAND ${generate} plan ${generated} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
include(${generated}/plan.cmake)

# Installs a target into `folder`, from where it finds the shared libraries in culean/.
function(culean_install target folder)
  file(RELATIVE_PATH up /${folder} /culean)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${up}" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
endfunction()

# An extension module. `path` is its place in the wheel, without the suffix.
function(culean_module target path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  python_add_library(${target} MODULE WITH_SOABI ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
  culean_install(${target} ${folder})
endfunction()

# Both a module and a library that the others link to, so that the engine exists once in a process.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/platform/*.c src/values/*.c src/structs/*.c src/call/*.c
     src/modules/*.c)
add_library(engine SHARED ${engine_sources})
set_target_properties(engine PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX .${Python_SOABI}.so)
check_ipo_supported(RESULT has_link_time_optimisation)
set_target_properties(engine PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${has_link_time_optimisation})
# Otherwise a change anywhere moves the hot functions across cache lines, and their calls by about 10 ns.
target_compile_options(engine PRIVATE -falign-functions=64)
target_include_directories(engine PUBLIC src)
target_link_libraries(engine PUBLIC Python::Module PRIVATE ${CMAKE_DL_LIBS} pthread)
culean_install(engine culean)

culean_module(bootstrap cuda/bindings/__init__ src/bootstrap/bindings.c)
target_include_directories(bootstrap PRIVATE src)

if(NOT CULEAN_LIBRARIES)
  set(CULEAN_LIBRARIES ${all_libraries})
endif()
foreach(library IN LISTS CULEAN_LIBRARIES)
  set(module_sources ${${library}_modules})
  list(TRANSFORM module_sources REPLACE "(.+)" "${generated}/cuda.bindings.\\1.c")
  add_custom_command(
    OUTPUT ${generated}/${library}.stamp
    BYPRODUCTS ${generated}/${library}_symbols.h ${generated}/${library}_symbols.c ${module_sources}
    COMMAND ${generate} ${library} ${generated}
    COMMAND ${CMAKE_COMMAND} -E touch ${generated}/${library}.stamp
    DEPENDS api/${library}/table.toml api/${library}/resolved.txt ${generator_files} ${generated}/headers.txt
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    VERBATIM)
  add_custom_target(generate_${library} DEPENDS ${generated}/${library}.stamp)

  list(TRANSFORM ${library}_archive_sources PREPEND ${CMAKE_SOURCE_DIR}/api/${library}/)
  file(GLOB ${library}_sources CONFIGURE_DEPENDS api/${library}/*.c)
  list(REMOVE_ITEM ${library}_sources ${${library}_archive_sources} "")
  list(TRANSFORM ${library}_links PREPEND culean_)
  list(TRANSFORM ${library}_archives PREPEND ${CUDA_ROOT}/lib/)
  add_library(culean_${library} SHARED ${generated}/${library}_symbols.c ${${library}_sources})
  add_dependencies(culean_${library} generate_${library})
  target_include_directories(culean_${library} PUBLIC api ${generated})
  target_include_directories(culean_${library} SYSTEM PUBLIC src/include ${CUDA_ROOT}/include)
  target_link_libraries(culean_${library} PUBLIC engine ${${library}_links})
  culean_install(culean_${library} culean)

  # Nothing links to this one: a static library's constructors must not run before the first call.
  if(${library}_archives)
    add_library(culean_${library}_archive SHARED ${${library}_archive_sources})
    add_dependencies(culean_${library}_archive generate_${library})
    target_include_directories(culean_${library}_archive PRIVATE src api ${generated})
    target_include_directories(culean_${library}_archive SYSTEM PRIVATE src/include ${CUDA_ROOT}/include)
    target_link_libraries(culean_${library}_archive PRIVATE Python::Module ${${library}_archives} ${CMAKE_DL_LIBS} pthread rt)
    culean_install(culean_${library}_archive culean)
  endif()

  foreach(module IN LISTS ${library}_modules)
    string(REPLACE . / path ${module})
    culean_module(module_${module} ${bindings}/${path} ${generated}/cuda.bindings.${module}.c)
    target_link_libraries(module_${module} PRIVATE culean_${library})
    # Over thousands of small functions, padding and separate cold parts cost more bytes than they save time.
    target_compile_options(module_${module} PRIVATE
                           "$<$<C_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition;-falign-jumps=1>")
  endforeach()
endforeach()

file(GLOB launch_sources CONFIGURE_DEPENDS src/launch/*.c)
if(TARGET culean_driver)
  culean_module(launch culean/_launch ${launch_sources})
  target_link_libraries(launch PRIVATE culean_driver m)
endif()

install(FILES python/culean.pth DESTINATION .)
install(DIRECTORY python/culean DESTINATION . PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${generated}/site DESTINATION culean OPTIONAL)
install(DIRECTORY python/site DESTINATION culean PATTERN __pycache__ EXCLUDE)
