add_test(NAME recordings.NoAnswerIsWrong COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/score.py $<TARGET_FILE:heaptap>)
add_test(NAME recordings.TheSampleOfVersionOneReplays
    COMMAND heaptap explain --replay ${PROJECT_SOURCE_DIR}/tests/samples/recording-1.json)
set_tests_properties(recordings.TheSampleOfVersionOneReplays PROPERTIES PASS_REGULAR_EXPRESSION "is growing")
set_tests_properties(recordings.NoAnswerIsWrong recordings.TheSampleOfVersionOneReplays PROPERTIES LABELS integration)
