profd_test(unit project)
