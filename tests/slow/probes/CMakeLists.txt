profd_test(slow probes)
