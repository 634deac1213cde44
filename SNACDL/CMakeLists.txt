slicerMacroBuildScriptedModule(
  NAME SNACDL
  SCRIPTS SNACDL.py
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SNACDL.py)
endif()
