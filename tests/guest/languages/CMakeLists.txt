profd_test(guest languages)
