profd_test(unit stacks profd_unwind)
