add_library(test_tmux STATIC tmux/tmux.cpp)
heaptap_test_code(test_tmux)
target_link_libraries(test_tmux PUBLIC test_support)

heaptap_tests(top_terminal integration test_daemon test_tmux sample_snapshots)
