{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

data Box1 = Box1 T0

consume2 :: Env -> Seen
consume2 e =
  case case byControl e (\capture s -> case case case capture s of { s ->
          (# s, -7046029254386353131# #) } of { (# s, !r1 #) ->
        case capture s of { s ->
        case ballast e of { Ballast m2 m3 _ _ ->
        case capture s of { s ->
        case kept " 5a ba11a57"# (SeeWord8 m2 (SeeLifted peekBox m3 End)) of { _ ->
        (# s, r1 #) } } } } } of { (# s, !r4 #) ->
      case capture s of { s ->
      (# s, Box1 r4 #) } }) of { Box1 r5 ->
    r5 } of { !x6 ->
  (SeeInt x6 End) }
