profd_test(system stacks)
