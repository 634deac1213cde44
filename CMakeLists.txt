cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(TaskDenoise)

# The Extensions Index reads these lines as text, so they hold no variables. The address is a placeholder.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerTaskDenoise")
set(EXTENSION_CONTRIBUTORS "The TaskDenoise contributors")
set(EXTENSION_DESCRIPTION "Makes grainy low-dose CT and low-field MR scans clearer on an ordinary laptop, shows what was removed, and measures whether a lesion became easier to see. For research only.")
set(EXTENSION_ICONURL "https://example.org/SlicerTaskDenoise/raw/main/Resources/Icons/TaskDenoise.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerTaskDenoise/raw/main/Resources/Pictures/ct_panel.png")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SigmaDenoise)
add_subdirectory(SNACDL)

# A module cannot install files from above its own folder, so what both share is installed from here.
file(GLOB_RECURSE core_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} taskdenoise/*.py)
file(GLOB core_resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Resources/Icons/*.png Resources/UI/*.ui weights/*.safetensors weights/*.md)
slicerMacroBuildScriptedModule(
  NAME TaskDenoiseCore
  SCRIPTS ${core_scripts}
  RESOURCES ${core_resources}
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
