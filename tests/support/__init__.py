"""What tests and benchmarks measure with. Nothing here imports Kitbake.

three      validate(path); play(folder, clip, times, item); play_file(model, clip, times)    no bpy
distance   distance_mm(a, b)                                                                 no bpy
truth      worst_mm(folder, clip, objects, frames, actions=..., item=...); sample; evaluated; playing
snapshot   snapshot(); changes(before)
scenes     reset, add_rig, add_tube, add_box, add_action, add_bend, assign_action, save
"""
