profd_program(profctl profd_cli_common CLI11::CLI11)

# profctl_commands(NAME DEPENDENCY...): a library of commands. They register themselves, and nothing refers to them,
# so its objects are linked whole.
function(profctl_commands name)
  profd_library(${name} ${ARGN})
  target_sources(profctl PRIVATE $<TARGET_OBJECTS:profd_${name}>)
  target_link_libraries(profctl PRIVATE profd_${name})
endfunction()

profd_add_subfolders()
