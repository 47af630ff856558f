add_executable(history_replay replay.cc)
set_target_properties(history_replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
target_link_libraries(history_replay PRIVATE profd_history)
