# A smooth shift of every pixel of a frame: the control points of a uniform cubic B-spline, row by row, with the
# outermost on the frame's edges and repeated beyond them. Empty for no shift.
uint32 columns
float64[] x  # In thousandths of the frame's width.
float64[] y  # In thousandths of its height.
