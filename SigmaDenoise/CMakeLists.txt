slicerMacroBuildScriptedModule(
  NAME SigmaDenoise
  SCRIPTS SigmaDenoise.py
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SigmaDenoise.py)
endif()
