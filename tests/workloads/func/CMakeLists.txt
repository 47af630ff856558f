# Left out where Go is missing, and its test says so.
find_program(GO go HINTS /usr/bin)
if(GO)
  set(output ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/goroutines)
  # The cache is shared with the other Go workloads, as filling one takes most of the time.
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/../stacks/go-cache
            ${GO} build -o ${output} goroutines.go
    DEPENDS goroutines.go
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  add_custom_target(workload_goroutines DEPENDS ${output})
  add_dependencies(workloads workload_goroutines)
endif()

foreach(name bare_assembly fibers ifuncs own_allocator ticks)
  profd_workload(${name} ${name}.c)
endforeach()
target_compile_options(workload_ifuncs PRIVATE -fno-builtin)
profd_workload(leaky leaky.cc)
profd_workload(requests requests.cc)
