heaptap_tests(tracer unit heaptap_tracer)
