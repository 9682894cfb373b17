heaptap_guest_tests(guest)
