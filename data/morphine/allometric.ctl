$PROBLEM Morphine, M3G and M6G: the fixed allometric model
; After Bouwmeester and others (2004). Its values are recalled or invented, and the data are simulated: see README.md.
$INPUT ID STUDY TIME AMT RATE II ADDL EVID MDV CMT DV WT PNA GA BILI CREA
$DATA internal.csv IGNORE=@
$SUBROUTINES ADVAN5
$MODEL COMP=(MORPHINE, DEFDOSE) COMP=(M3G) COMP=(M6G)

$PK
FLOW = (WT/70)**0.75
BULK = WT/70*(1 - THETA(7)*EXP(-PNA*LOG(2)/THETA(8)))
LIVER = FLOW*(1 - THETA(9)*EXP(-PNA*LOG(2)/THETA(10)))*EXP(THETA(13)*BILI)
KIDNEY = FLOW*(1 - THETA(11)*EXP(-PNA*LOG(2)/THETA(12)))*EXP(THETA(14)*CREA)
CL0 = THETA(1)*FLOW                  ; other routes
CL1 = THETA(2)*LIVER*EXP(ETA(1))     ; formation of M3G
CL2 = THETA(3)*LIVER*EXP(ETA(2))     ; formation of M6G
CL3 = THETA(4)*KIDNEY*EXP(ETA(3))    ; elimination of M3G
CL4 = THETA(5)*KIDNEY*EXP(ETA(4))    ; elimination of M6G
CLT = CL0 + CL1 + CL2
V1 = THETA(6)*BULK*EXP(ETA(5))
V2 = THETA(15)*BULK*EXP(ETA(6))
V3 = THETA(16)*BULK*EXP(ETA(7))
K10 = CL0/V1
K12 = CL1/V1
K13 = CL2/V1
K20 = CL3/V2
K30 = CL4/V3
S1 = V1
S2 = V2
S3 = V3

$ERROR
IPRED = 0
IF (F.GT.0) IPRED = LOG(F)
IF (CMT.EQ.1) Y = IPRED + EPS(1)
IF (CMT.EQ.2) Y = IPRED + EPS(2)
IF (CMT.EQ.3) Y = IPRED + EPS(3)

$THETA
3.12 FIX         ; CL0
(0, 64.3)        ; CL1
(0, 3.63)        ; CL2
(0, 17.4)        ; CL3
(0, 5.8)         ; CL4
(0, 136)         ; V1
(-1, 0.391, 1)   ; beta_volume
26.3 FIX        ; T_volume
(-1, 0.834, 1)   ; beta_formation
88.3 FIX        ; T_formation
(-1, 0.832, 1)   ; beta_elimination
129 FIX         ; T_elimination
-0.00203         ; K_bilirubin
-0.002           ; K_creatinine
23 FIX           ; V2
30 FIX           ; V3
$OMEGA BLOCK(6)
0.2                           ; CL1
0.05 0.2                      ; CL2
0.05 0.05 0.2                 ; CL3
0.05 0.05 0.05 0.2            ; CL4
0.05 0.05 0.05 0.05 0.2       ; V1
0.05 0.05 0.05 0.05 0.05 0.2  ; V2
$OMEGA 0.1 ; V3
$SIGMA
0.3              ; morphine
0.2              ; M3G
0.1              ; M6G

$ESTIMATION METHOD=1 MAXEVAL=9999
$COVARIANCE MATRIX=S PRINT=E    ; the default estimator fails for this model
