profd_test(unit memory profd_memory profd_why)
