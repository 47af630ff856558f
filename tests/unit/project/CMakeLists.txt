profd_test(unit project profd_doctor)
