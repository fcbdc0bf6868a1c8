# Fixed anchors, such as UWB, that range moving tags. No robot is needed. Copy this file and edit it.
# docs/sensors.md explains it, and docs/settings.md lists everything else that can be set.
/**:
  ros__parameters:
    preset: anchors
    sensors:
      radio:
        anchors:            # id, then x, y and z in metres; or the id alone, if tf places it
          - south_west 0.0 0.0 2.5
          - south_east 8.0 0.0 0.5
          - north_east 8.0 6.0 2.5
          - north_west 0.0 6.0 0.5
        topics: [range]     # sensor_msgs/Range, with the anchor's id as its frame_id
        # tags: [badge]     # the tag behind each topic, if each has only one
        max_range: 30.0     # m, as far as a tag still answers

        # For a tag's own message, which lists the anchors that it hears:
        # message_type: nlink_parser/msg/LinktrackNodeframe2
        # range_field: nodes.dis
        # anchor_field: nodes.id
        # tag_field: id
    ros:
      map_frame: map        # the frame of the anchors' places, and of the tracks
