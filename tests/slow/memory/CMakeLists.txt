profd_test(slow memory)
