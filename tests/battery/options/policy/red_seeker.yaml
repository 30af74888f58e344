_target_: red_seeker.RedSeeker
