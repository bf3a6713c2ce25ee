add_executable(bare_timer ../support/bare_timer.c)
target_link_libraries(bare_timer capture)
add_executable(replay_samples ../support/replay_samples.c)
target_link_libraries(replay_samples history pipeline)
