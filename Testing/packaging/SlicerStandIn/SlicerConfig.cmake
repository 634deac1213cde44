# Stands in for a Slicer build tree. Like the real macro, this one copies each listed file to its relative
# path below one build folder and installs that folder, so a path that starts with ../ installs nothing.
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_FILE})
set(Slicer_EXTENSION_GENERATE_CONFIG ${CMAKE_CURRENT_LIST_FILE})
set(Slicer_EXTENSION_CPACK ${CMAKE_CURRENT_LIST_FILE})

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  set(folder ${CMAKE_BINARY_DIR}/lib/qt-scripted-modules)
  foreach(file ${MODULE_SCRIPTS} ${MODULE_RESOURCES})
    configure_file(${CMAKE_CURRENT_SOURCE_DIR}/${file} ${folder}/${file} COPYONLY)
  endforeach()
  install(DIRECTORY ${folder}/ DESTINATION qt-scripted-modules)
endfunction()
