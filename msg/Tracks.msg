# The filter's estimates after a scan.

std_msgs/Header header        # the scan's stamp, and the map frame
Track[] tracks
float64 expected_count        # includes targets too uncertain to report
float64[] count_distribution  # P(n targets) for n = 0, 1, ...; empty unless the filter is cphd
